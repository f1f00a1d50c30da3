package persist

import (
	"encoding/json"
	"errors"

	"lazaret/internal/escape"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/helper/child"
	"lazaret/lazaret-launch/internal/persist/layertree"
	"lazaret/lazaret-launch/internal/proto/keeperfit"
)

// A Merger takes those steps of a move which read the content of a layer's files.
type Merger func(keeperfit.Job) (keeperfit.Answer, error)

// Confined has lazaret-fit merge.
func Confined(d dirs.Dirs) Merger {
	return func(job keeperfit.Job) (keeperfit.Answer, error) {
		answer, err := child.Ask[keeperfit.Answer](d, keeperfit.Program, keeperfit.MaxAnswer, job)
		if answer.Error != "" {
			err = errors.New(escape.Text(answer.Error))
		}
		return answer, err
	}
}

// merge hands the layers to merger, unless none has anything.
func merge(merger Merger, moves []move, root layertree.Node) (keeperfit.Answer, error) {
	job, isEmpty := keeperfit.Job{Below: root.Dirs, Transient: transient}, true
	for _, m := range moves {
		snapshots, err := json.Marshal([2]layertree.Snapshot{m.before, m.after})
		if err != nil {
			return keeperfit.Answer{}, err
		}
		job.Layers = append(job.Layers, keeperfit.Layer{Upper: m.saved(), Snapshots: snapshots})
		isEmpty = isEmpty && (layertree.IsEmptyDir(m.changes()) || len(m.after.Files) == 0)
	}
	if isEmpty {
		return keeperfit.Answer{Hidden: make([][]string, len(moves))}, nil
	}
	answer, err := merger(job)
	if err == nil && len(answer.Hidden) != len(moves) {
		err = errors.New(keeperfit.Program + " did not answer for each layer")
	}
	return answer, err
}
