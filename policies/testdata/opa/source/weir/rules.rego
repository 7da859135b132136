package weir

permit if {
	input.action == "read"
	input.object.name in data.teams[input.principal.name].streams
}
