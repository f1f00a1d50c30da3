package keeper

import (
	"testing"

	"lazaret/internal/proto/clientkeeper"
)

func TestARequestAsksForOneThing(t *testing.T) {
	for want, request := range map[moment]clientkeeper.Request{
		anyTime:      {Stop: true},
		afterPrepare: {Approver: true},
		afterStart:   {Version: "1"},
		whileAwake:   {Exec: &clientkeeper.Command{}, Early: true},
	} {
		if got, err := entryFor(call{Request: request}); got.when != want || err != nil {
			t.Errorf("%+v is served at %d, want %d: %v", request, got.when, want, err)
		}
	}
	if _, err := entryFor(call{Request: clientkeeper.Request{Resume: true, Type: new([]byte)}}); err == nil {
		t.Error("a request for two things was taken for one")
	}
}
