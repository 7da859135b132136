# Tests for your rules. The gateway skips files whose names end in _test.rego;
# "weir policy test FOLDER" runs them.
package weir_test

import data.weir

test_a_stranger_reads_nothing if {
	not weir.allow with input as {
		"principal": {"name": "stranger"},
		"action": "read",
		"object": {"type": "stream", "name": "orders"},
	}
}
