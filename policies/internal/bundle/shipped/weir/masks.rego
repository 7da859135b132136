# Which fields are hidden from this reader, and how?
#
# Staff add `masks contains {"field": "card.number", "kind": "keep_last", "n": 4} if ...`.
# The other kinds are "remove", "null", "redact" and "hash". `{"only": ["id", "region"]}`
# removes every other field. With `"in": "key"` or `"in": "headers"`, a mask applies there.
package weir

# No mask is shipped: this only says that `masks` is a set.
masks contains {} if false
