package clientkeeper

import "errors"

// Kind says what a connection's first Request asks for.
type Kind int

// The kinds, each named after its field.
const (
	Nothing Kind = iota
	KindApprover
	KindSuspend
	KindResume
	KindStop
	KindPublish
	KindSync
	KindAllow
	KindAttach
	KindExec
	KindType
	KindHold
	KindRefresh
	KindPush
)

// Kind refuses a request that asks for several things, since only one of them would be done.
func (r Request) Kind() (Kind, error) {
	found := Nothing
	for kind, isAsked := range [...]bool{
		KindApprover: r.Approver,
		KindSuspend:  r.Suspend,
		KindResume:   r.Resume,
		KindStop:     r.Stop,
		KindPublish:  r.Publish != nil,
		KindSync:     r.Sync,
		KindAllow:    r.Allow != "",
		KindAttach:   r.Attach != nil,
		KindExec:     r.Exec != nil,
		KindType:     r.Type != nil,
		KindHold:     r.Hold,
		KindRefresh:  r.Refresh,
		KindPush:     r.Push != nil,
	} {
		if isAsked && found != Nothing {
			return Nothing, errors.New("a request may ask for only one thing")
		}
		if isAsked {
			found = Kind(kind)
		}
	}
	return found, nil
}
