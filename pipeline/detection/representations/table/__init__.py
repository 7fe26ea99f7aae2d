"""Tables: encoding, scaling and guards, and reasons and drift by column."""
