# Does this reader see input.record?
#
# Staff say to whom a filter applies with `restricted if ...`, and which rows pass
# it with `visible if ...`. A row that no rule vouches for is hidden.
package weir

default rows := false

rows if not data.weir.restricted

rows if {
	data.weir.restricted
	data.weir.visible == true
}
