# A stream's owner holds every right on it, except those that make a stream.
package oxrbac

rights contains right if {
	input.object.type == "stream"
	data.catalog.streams[input.object.name].owner == input.principal.name
	some right in (rights_on.stream - {"create", "attach", "declassify"})
}
