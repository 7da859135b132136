# Your rules. Weir loads every .rego, .json and .yaml file in this folder together
# with the rules that it ships, and loads them again whenever you save one.
#
# Owners, roles and grants work with this file as it is. docs/policy.md has the
# rest. Each example below works once its "# " is taken off.
package weir

## Everyone may use the consumer groups and transactional ids that begin with
## their own name and a dot.
# permit if {
# 	input.action == "use"
# 	startswith(input.object.name, concat("", [input.principal.name, "."]))
# }

## A deny beats every grant, owner and admin.
# deny contains "ledgers are never purged" if {
# 	input.action == "purge"
# 	startswith(input.object.name, "ledger.")
# }

## Support staff see only European orders, and only the end of a card's number.
# support_reads_orders if {
# 	input.object.name == "orders"
# 	"support" in held_roles
# }
#
# restricted if support_reads_orders
#
# visible if {
# 	support_reads_orders
# 	input.record.value.region == "eu"
# }
#
# masks contains {"field": "card.number", "kind": "keep_last", "n": 4} if support_reads_orders

## Batch jobs share 10 MB a second, and give way under load.
# quotas contains {"fetch_bytes": 10000000, "priority": "low", "pool": "role:batch"} if "batch" in held_roles
