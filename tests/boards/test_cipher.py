import pytest
from hypothesis import given
from hypothesis import strategies as st

from port.boards.cps2.cipher import decrypt, encrypt, store
from port.boards.cps2.key import DEAD_KEY, Key, decode_key, encode_key
from port.core.errors import ArgumentError, RomError
from port.core.ranges import Range

KEY_FILE = bytes.fromhex("ff000240000a39ca39ca39cbb99aa88b31122003")
KEY = decode_key(KEY_FILE)
RTS = bytes.fromhex("4e75")

words = st.integers(0, 0xFFFF)
keys = st.builds(
    Key,
    st.integers(0, 2**64 - 1),
    st.none() | st.integers(1, 0x400).map(lambda n: n * 0x4000),
    st.tuples(words, words, words),
)
spans = st.binary(max_size=64).map(lambda data: data * 2)


def test_row_13_a_key_file_gives_both_halves_and_the_limit():
    assert (KEY.master & 0xFFFFFFFF, KEY.master >> 32) == (0x00112233, 0x44556677)
    assert KEY.limit == 0x4000
    assert encode_key(KEY) == KEY_FILE


def test_row_13_a_dead_key_encrypts_nothing():
    assert decode_key(b"\xff" * 20) == DEAD_KEY
    assert encode_key(DEAD_KEY) == b"\xff" * 20
    assert encrypt(RTS, DEAD_KEY) == decrypt(RTS, DEAD_KEY) == RTS


def test_row_13_a_short_key_is_named():
    with pytest.raises(RomError, match=r"x\.key has 19 bytes"):
        decode_key(KEY_FILE[:19], "x.key")


@pytest.mark.parametrize("limit", [0, 0x4002, 0x1004000])
def test_a_limit_that_no_key_can_hold_is_refused(limit):
    with pytest.raises(ArgumentError):
        Key(0, limit)


def test_row_11_encryption_ends_after_the_word_at_the_limit():
    assert encrypt(RTS, KEY, 0x3FFE) != RTS
    assert encrypt(RTS, KEY, 0x4000) != RTS
    assert encrypt(RTS, KEY, 0x4002) == RTS


def test_row_11_moved_code_is_encrypted_for_its_new_address():
    assert decrypt(encrypt(RTS, KEY, 0x1000), KEY, 0x2000) != RTS
    assert decrypt(encrypt(RTS, KEY, 0x2000), KEY, 0x2000) == RTS


def test_nothing_above_4_mib_is_encrypted():
    assert encrypt(RTS * 2, Key(1, 0x1000000), 0x3FFFFE)[2:] == RTS


def test_row_12_each_word_is_stored_for_the_view_that_reads_it():
    plain = bytes.fromhex("303a 000a 41fa 0008 3210 4e75 1111 2222")
    stored = store(plain, KEY, [Range(0x1000, 0x100E)], 0x1000)
    assert stored[12:14] != b"\x11\x11" and stored[14:] == b"\x22\x22"
    assert decrypt(stored, KEY, 0x1000)[:14] == plain[:14]


def test_store_takes_whole_words_and_refuses_ranges_outside():
    assert store(RTS * 2, KEY, [Range(1, 2)]) == encrypt(RTS, KEY) + RTS
    with pytest.raises(ArgumentError, match="outside"):
        store(RTS, KEY, [Range(0, 4)])


@pytest.mark.parametrize(("data", "address"), [(b"x", 0), (RTS, 1), (RTS, -2)])
def test_parts_of_words_are_refused(data, address):
    with pytest.raises(ArgumentError, match="whole words"):
        encrypt(data, KEY, address)


@given(keys)
def test_keys_survive_encoding(key):
    assert decode_key(encode_key(key)) == key


@given(keys, spans, st.integers(0, 0x200010))
def test_decrypting_undoes_encrypting(key, data, word):
    assert decrypt(encrypt(data, key, 2 * word), key, 2 * word) == data


@given(spans, st.integers(0xFFC0, 0x10000))
def test_a_span_decrypts_as_it_does_inside_the_whole_rom(data, word):
    key = Key(7, 0x100000)
    assert decrypt(data, key, 2 * word) == decrypt(bytes(2 * word) + data, key)[2 * word :]
