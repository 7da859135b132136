# The admin role manages everything, but reads, writes, uses, executes and declassifies
# only by a grant.
package oxrbac

rights contains right if {
	"admin" in active_roles
	some right in (rights_on[input.object.type] - {"read", "insert", "update", "delete", "use", "execute", "declassify"})
}
