package api

// AdvertisementSettings are what an owner says about a stream.
type AdvertisementSettings struct{}

// Advertised is a stream's advertisement, and its definition if it is a view.
type Advertised struct{}
