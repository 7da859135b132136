# A token of Weir's own acts as the user who issued it, within its scope. If it was
# issued for someone else, it works only while that user may pass the right on.
package oxrbac

token_suffices if not lent

token_suffices if {
	lent
	may_pass
}

# Groups, transactions and producer ids give no data by themselves.
lent if {
	input.principal.login == "weir-token"
	object.get(input.principal, "subject", input.principal.name) != input.principal.name
	not input.object.type in {"group", "transaction"}
	not asks_for_producer_id
}
