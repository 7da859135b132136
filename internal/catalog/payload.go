package catalog

// Payload says how a stream's keys and values are encoded. Its zero value is JSON
// values under keys that are text.
type Payload struct{}

func (p *Payload) understood() bool { return true } // SCAFFOLD

func (p *Payload) check() error { return nil } // SCAFFOLD
