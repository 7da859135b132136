# May this principal do this to this object?
#
# Staff add to two rules: `permit if ...` and `deny contains "why" if ...`.
package weir

import data.oxrbac

default allow := false

allow if {
	oxrbac.permitted
	count(deny) == 0
	oxrbac.token_suffices
}

deny contains why if some why in oxrbac.forbidden

# The reason goes to the one who asked. Someone without the right is told only
# that, whether or not the object exists and whoever owns it.
reason := "" if {
	allow
} else := "the session's scope does not include this" if {
	not oxrbac.in_scope
} else := "no grant to the user or an active role allows it" if {
	not oxrbac.permitted
} else := "the token's issuer may not pass this right on" if {
	count(deny) == 0
} else := concat("; ", {sprintf("%v", [why]) | some why in deny})
