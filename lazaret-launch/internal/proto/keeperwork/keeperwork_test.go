package keeperwork

import (
	"encoding/json"
	"errors"
	"testing"

	"lazaret/internal/plan"
)

func TestEveryPathOfAMountTravelsWhole(t *testing.T) {
	mount := plan.Mount{Source: "/p/\xff", Target: "/workspace/\xff", View: "/views/\xff"}
	var arrived Reply
	data, err := json.Marshal(Reply{Mounts: []plan.Mount{mount}}.Quoted())
	if err = errors.Join(err, json.Unmarshal(data, &arrived)); err != nil {
		t.Fatal(err)
	}
	if got := arrived.Unquoted().Mounts[0]; got != mount {
		t.Errorf("got %#v", got)
	}
}
