package shipped_test

test_an_unrestricted_reader_sees_every_row if data.weir.rows

test_a_restricted_reader_sees_only_visible_rows if {
	not data.weir.rows with data.weir.restricted as true
	not data.weir.rows with data.weir.restricted as true with data.weir.visible as "no"
	data.weir.rows with data.weir.restricted as true with data.weir.visible as true
}
