package shipped_test

test_an_unrestricted_source_writes_any_row if data.weir.rows_written

test_a_restricted_source_writes_only_writable_rows if {
	not data.weir.rows_written with data.weir.write_restricted as true
	not data.weir.rows_written with data.weir.write_restricted as true with data.weir.writable as "no"
	data.weir.rows_written with data.weir.write_restricted as true with data.weir.writable as true
}
