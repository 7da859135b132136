# Several quotas make one set of limits.
package oxrbac

priorities := {"low": 0, "normal": 1, "high": 2}

# Rates are per second, and 0 is no limit.
default_limits := {
	"produce_bytes": 0,
	"fetch_bytes": 0,
	"requests": 0,
	"connections": 0,
	"priority": priorities.normal,
	"pool": concat(":", ["user", input.principal.name]),
}

stated_limits[name] := min(amounts) if some name, amounts in stated

stated[name] contains amount if {
	some quota in data.weir.quotas
	some name, amount in quota
	name != "priority"
	amount != 0
}

# A word that is no priority becomes -1, which the gateway refuses.
stated.priority contains object.get(priorities, word, -1) if {
	some quota in data.weir.quotas
	word := object.get(quota, "priority", null)
	word != null
}
