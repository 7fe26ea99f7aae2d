from concurrent.futures import ThreadPoolExecutor

import numpy as np

from pipeline.encoders.cache import EncodingCache

ENCODING = np.arange(6, dtype=np.float32).reshape(2, 3) / 7


def test_an_encoding_comes_back_for_its_input_and_its_reader_alone(tmp_path):
    EncodingCache(tmp_path, "reader").put({"first": ENCODING, "second": -ENCODING})
    cached = EncodingCache(tmp_path, "reader").get(["second", "absent", "first"])
    np.testing.assert_equal(cached, {"first": ENCODING, "second": -ENCODING})
    assert EncodingCache(tmp_path, "another reader").get(["first"]) == {}


def test_any_changed_byte_has_the_input_encoded_again(tmp_path, caplog):
    cache = EncodingCache(tmp_path, "reader")
    cache.put({"input": ENCODING})
    [file] = tmp_path.rglob("*.safetensors")
    content = file.read_bytes()
    for place in range(len(content)):
        damaged = bytearray(content)
        damaged[place] ^= 1
        file.write_bytes(damaged)
        assert cache.get(["input"]) == {}
    assert "Encoding 1 input(s) anew" in caplog.text
    cache.put({"input": ENCODING})
    np.testing.assert_equal(cache.get(["input"]), {"input": ENCODING})


def test_a_reader_never_meets_half_an_entry(tmp_path):
    large = np.ones((200, 1000), np.float32)

    def write_and_read(_):
        cache = EncodingCache(tmp_path, "reader")
        cache.put({"input": large})
        return np.array_equal(cache.get(["input"]).get("input"), large)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(write_and_read, range(40)))


def test_a_cache_that_cannot_be_written_costs_no_run(tmp_path, caplog):
    (tmp_path / "file").touch()
    cache = EncodingCache(tmp_path / "file", "reader")
    cache.put({"input": ENCODING})
    assert cache.get(["input"]) == {}
    assert "cannot be cached" in caplog.text
