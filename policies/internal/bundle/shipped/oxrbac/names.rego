# The names by which a grant can reach an object.
#
# A view is a stream, so it answers to both "view:NAME" and "stream:NAME". So does a
# view that is yet to be created. No other stream answers to "view:NAME".
package oxrbac

names_of(object) := {object, "cluster"} if {
	startswith(object, "cluster:")
} else := {object, concat("", ["view:", name])} if {
	startswith(object, "stream:")
	name := trim_prefix(object, "stream:")
	data.catalog.streams[name].is_view
} else := {object, concat("", ["stream:", name])} if {
	startswith(object, "view:")
	name := trim_prefix(object, "view:")
	not stores_records(name)
} else := {object}

stores_records(name) if {
	stream := data.catalog.streams[name]
	not stream.is_view
}
