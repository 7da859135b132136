# The demo's own rules. Edit this file while "weir demo --serve" runs: it applies within a second.
package weir

# The role basic reads only quotes of ACME and INIT, and does not learn who traded.
basic_reads_quotes if {
	input.object.name == "quotes"
	"basic" in held_roles
}

restricted if basic_reads_quotes

visible if {
	basic_reads_quotes
	input.record.value.symbol in {"ACME", "INIT"}
}

masks contains {"field": "trader", "kind": "redact"} if basic_reads_quotes

# Every user has the groups and transactional ids that begin with its name.
permit if {
	input.object.type in {"group", "transaction"}
	input.action in {"use", "alter", "drop"}
	startswith(input.object.name, input.principal.name)
}
