package shipped_test

test_hidden_keys_are_neither_revealed_nor_concealed_until_staff_choose if {
	not data.weir.keys_revealed
	not data.weir.keys_concealed
}

test_concealing_keys_beats_revealing_them if {
	data.weir.keys_revealed with data.weir.reveal_hidden_keys as true
	not data.weir.keys_revealed with data.weir.reveal_hidden_keys as true with data.weir.conceal_hidden_keys as true
}
