package audit

const (
	// MaxRecord bounds one record, in bytes of JSON.
	MaxRecord = 4 << 20

	maxLine = MaxRecord + 512 // with the chain key
	MaxGap  = 2 * maxLine     // damage that an append bridges
)
