# May this reader learn the keys of rows that it does not see?
#
# A change can move a row out of a filter on the value, and a tombstone has no value
# to filter by. Staff choose between `reveal_hidden_keys if ...`, which turns each
# hidden change into a tombstone, and `conceal_hidden_keys if ...`, which sends no
# tombstone and so leaves stale rows in the reader's table.
package weir

default keys_concealed := false

keys_concealed if data.weir.conceal_hidden_keys

default keys_revealed := false

keys_revealed if {
	data.weir.reveal_hidden_keys == true
	not data.weir.conceal_hidden_keys
}
