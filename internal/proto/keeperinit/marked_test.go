package keeperinit

import (
	"slices"
	"testing"
)

func TestMarkedVariablesGiveWayToTheImageAndTheProfile(t *testing.T) {
	got := Resolve([]string{"C=-Ximage", "A=image", "A?=ours", "B?=ours", "C+=-Dours", "C=-Xprofile", "D+=-Dours", "E=a?=b"})
	want := []string{"A=image", "C=-Dours -Xprofile", "E=a?=b", "B=ours", "D=-Dours"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
