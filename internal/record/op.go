package record

import "errors"

// An Op is what a record does to the row that its key names. The values are
// part of the stored and signed formats.
type Op uint8

// The operations.
const (
	OpInsert Op = 1
	OpUpdate Op = 2
	OpDelete Op = 3
)

var opNames = [...][]byte{OpInsert: []byte("insert"), OpUpdate: []byte("update"), OpDelete: []byte("delete")}

// ErrBadOp reports a weir-op header that names no single operation.
var ErrBadOp = errors.New(`the header "weir-op" must be "insert", "update" or "delete", and say one thing only`)

// Valid reports whether o is one of the three operations.
func (o Op) Valid() bool { return o >= OpInsert && o <= OpDelete }

// Name is the value of the weir-op header. Callers must not change it.
func (o Op) Name() []byte { return opNames[o] }

// Right is the right that a source needs for o.
func (o Op) Right() Right { return [...]Right{OpInsert: Insert, OpUpdate: Update, OpDelete: Delete}[o] }

// ParseOp reads the value of a weir-op header.
func ParseOp(name []byte) (Op, error) {
	for op := OpInsert; op <= OpDelete; op++ {
		if string(name) == string(opNames[op]) {
			return op, nil
		}
	}
	return 0, ErrBadOp
}

// Op is the operation in r's weir-op header. Without one, a null value is a
// delete and anything else an insert.
func (r *Record) Op() (Op, error) {
	var stated Op
	for name, value := range r.Headers.All() {
		if string(name) != HeaderOp {
			continue
		}
		op, err := ParseOp(value)
		if err != nil || stated != 0 && op != stated {
			return 0, ErrBadOp
		}
		stated = op
	}
	if stated == 0 {
		return r.ImpliedOp(), nil
	}
	return stated, nil
}

// ImpliedOp is r's operation if no header states one.
func (r *Record) ImpliedOp() Op {
	if r.Value == nil {
		return OpDelete
	}
	return OpInsert
}
