package weir

# The analyst reads half of the records, and does not learn who traded.
is_analyst if input.principal.name == "analyst"

restricted if is_analyst

visible if {
	is_analyst
	input.record.value.region == "east"
}

masks contains {"field": "trader", "kind": "redact"} if is_analyst
