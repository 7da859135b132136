# May this source write input.record?
#
# Staff say whose writes are checked with `write_restricted if ...`, and which rows
# pass with `writable if ...`. A row that no rule vouches for is refused.
package weir

default rows_written := false

rows_written if not data.weir.write_restricted

rows_written if {
	data.weir.write_restricted
	data.weir.writable == true
}
