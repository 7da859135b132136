package record

// A Label is a record's level and categories as canonical text, which is how
// seals and signatures bind it. The empty label is the lowest level, with no
// categories.
type Label string
