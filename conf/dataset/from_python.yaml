# What pipeline.audit was given. It is of no use on the command line.
_target_: pipeline.auditing.network_data.from_python
