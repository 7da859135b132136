package login

import "time"

// Sizes, in bytes unless they count things.
const (
	maxName     = 255
	maxPassword = 1024
	maxMessage  = 4 << 10  // of SCRAM or PLAIN
	maxToken    = 64 << 10 // a bearer token, or the message that holds it
	maxOwnToken = 16 << 10 // without its signature
	maxFile     = 1 << 20  // a PEM file, or a document from the issuer
	maxChosen   = 32       // roles that a session chooses
	maxClaimed  = 256      // roles that a token claims
)

// iterations is Kafka's default, and the least that its clients accept. Any other
// number would tell the catalog's users from the broker's.
const iterations = 4096

// The throttle.
const (
	firstDelay     = 25 * time.Millisecond
	maxWait        = 10 * time.Second // for a turn; clients give up soon after anyway
	forgetFailures = 10 * time.Minute
	forgetSuccess  = 24 * time.Hour
	maxRemembered  = 1 << 16 // lanes, and again successes
)

var (
	perPair    = pace{free: 5, maxDelay: time.Second}
	perName    = pace{free: 20, maxDelay: 250 * time.Millisecond}
	perAddress = pace{free: 20, maxDelay: 100 * time.Millisecond}
)

// The broker.
const (
	brokerTimeout = 10 * time.Second
	// brokerCover is the least that an answer takes if its speed could show whether
	// the broker was asked. Kafka holds a refusal back for 100 ms.
	brokerCover = 250 * time.Millisecond
)

// The issuer.
const (
	issuerTimeout = 5 * time.Second
	keysFresh     = 5 * time.Minute // then they are fetched again
	keysUsable    = 24 * time.Hour  // while fetching fails
	fetchEvery    = 10 * time.Second
	fetchBurst    = 3
	clockSkew     = time.Minute // allowed before a token begins, never after it ends
	minRSABits    = 2048
)

// Tokens that one user issues through one replica.
const (
	issueBurst = 200
	issueEvery = 10 * time.Second
)
