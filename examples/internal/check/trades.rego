# The role basic reads the seeded streams as it does the demo's quotes.
package weir

basic_reads_trades if {
	startswith(input.object.name, "exchange.trades.")
	"basic" in held_roles
}

permit if {
	basic_reads_trades
	input.action in {"discover", "read"}
}

restricted if basic_reads_trades

visible if {
	basic_reads_trades
	input.record.value.symbol in {"ACME", "INIT"}
}

masks contains {"field": "trader", "kind": "redact"} if basic_reads_trades
