package api

// PayloadSettings say how a stream's keys and values are encoded.
type PayloadSettings struct{}
