# A label is a level and a set of categories, written "secret" or "secret:hr,pii".
# The lowest level may be left out, so "" is the lowest label of all.
package oxrbac

# Lowest first.
levels := data.labels.levels if {
	data.labels.levels
} else := ["public", "internal", "confidential", "secret"]

categories contains category if some category in data.labels.categories

ranks[level] := rank if some rank, level in levels

ranks[""] := 0

# A level that is not declared has no rank.
rank_of(label) := ranks[split(label, ":")[0]]

categories_of(label) := {category | some category in split(split(label, ":")[1], ",")} - {""}

# Some labels together dominate another if one has its level or a higher, and each
# of its categories is in one of them.
dominate(labels, label) if {
	max({rank_of(each) | some each in labels}) >= rank_of(label)
	count(categories_of(label) - union({categories_of(each) | some each in labels})) == 0
}
