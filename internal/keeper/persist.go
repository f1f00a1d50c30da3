package keeper

// persistPart persists nothing.
type persistPart struct {
	noSteps
	k *keeper
}

func newPersist(k *keeper) *persistPart { return &persistPart{k: k} }

func (*persistPart) String() string { return "layers" }

func removePersist(*journal) error { return nil }
