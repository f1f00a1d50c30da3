package clientkeeper

import "testing"

func TestARequestAsksForOneThing(t *testing.T) {
	for want, request := range map[Kind]Request{
		Nothing:  {Version: "1"},
		KindExec: {Exec: &Command{}, Early: true},
		KindType: {Type: new([]byte)},
	} {
		if got, err := request.Kind(); got != want || err != nil {
			t.Errorf("%+v is of kind %d, want %d: %v", request, got, want, err)
		}
	}
	if _, err := (Request{Resume: true, Exec: &Command{}}).Kind(); err == nil {
		t.Error("a request for two things was taken for one")
	}
}
