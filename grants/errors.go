package grants

import "errors"

// Errors that a host can match with [errors.Is].
var (
	// ErrRefused reports a token that is malformed, not signed by a trusted key,
	// above its issuer's ceiling or out of its time.
	ErrRefused = errors.New("refused")
	// ErrExpired reports a token whose time has passed.
	ErrExpired = errors.New("it expired")
	// ErrWrongCall reports a permit that was presented with another call than its own.
	ErrWrongCall = errors.New("the permit is for another call")
	// ErrUsed reports the second use of a permit.
	ErrUsed = errors.New("the permit has been used")
)
