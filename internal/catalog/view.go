package catalog

// A View defines a stream as part of another.
type View struct {
	// On names the stream that holds the records.
	On string `json:"on"`
}

// An Advertisement tells those who may discover a stream what it is.
type Advertisement struct{}

func (s *State) checkView(*Stream) error { return nil } // SCAFFOLD: also the advertisement
