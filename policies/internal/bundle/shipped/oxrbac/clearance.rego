# No read up, and no write down. A session is cleared for what its user is, and for
# what its active roles are. With no clearance it is at the lowest level.
package oxrbac

clearances := clearances_of(input.principal.name, active_roles)

clearances_of(user, roles) := union({
	{""},
	{label | label := data.catalog.users[user].clearance},
	{label | label := data.users[user].clearance},
	{label | some role in roles; label := data.catalog.roles[role].clearance},
	{label | some role in roles; label := data.roles[role].clearance},
})

default reads_at(_) := false

reads_at(label) if dominate(clearances, label)

# Any other write declassifies, and takes that right.
default writes_at(_) := false

writes_at(label) if {
	every clearance in clearances {
		dominate({label}, clearance)
	}
}
