# OxRBAC: roles, plus owners. Nothing is permitted unless a rule here says so.
#
# `rights` is what the session holds on input.object. grants.rego, owners.rego and
# admin.rego each add to it.
package oxrbac

permitted if {
	in_scope
	entitled
}

entitled if input.action in rights

entitled if data.weir.permit == true

# Any right on an object implies discovering it.
entitled if {
	input.action == "discover"
	count(rights) > 0
}

entitled if {
	input.action == "discover"
	some right in rights_on[input.object.type]
	data.weir.permit == true with input.action as right
}

# A user may discover itself.
rights contains "discover" if input.object == {"type": "user", "name": input.principal.name}

rights_on := {
	"stream": {
		"discover", "read", "insert", "update", "delete", "purge",
		"create", "alter", "drop", "attach", "detach", "grant", "revoke",
		"rotate", "destroy", "declassify",
	},
	"group": {"discover", "use", "alter", "drop", "grant", "revoke"},
	"transaction": {"discover", "use", "grant", "revoke"},
	"cluster": {"discover", "adjust", "grant", "revoke", "rotate", "destroy", "audit", "restart", "shutdown"},
	"user": {"discover", "create", "alter", "drop", "grant", "revoke"},
	"role": {"discover", "create", "alter", "drop", "grant", "revoke"},
	"view": {"discover", "read", "create", "alter", "drop", "grant", "revoke"},
	"query": {"discover", "create", "alter", "drop", "grant", "revoke"},
	"model": {"discover", "read", "execute", "create", "alter", "drop", "grant", "revoke"},
	"operator": {"discover", "execute", "grant", "revoke"},
}
