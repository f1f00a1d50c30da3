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
func (m *move) merge(merger Merger) (keeperfit.Answer, error) {
	job, isEmpty := keeperfit.Job{Below: m.root.Dirs, Transient: transient}, true
	for _, y := range m.layers {
		snapshots, err := json.Marshal([2]layertree.Snapshot{m.before[y], m.after[y]})
		if err != nil {
			return keeperfit.Answer{}, err
		}
		job.Layers = append(job.Layers, keeperfit.Layer{Upper: y.saved(), Snapshots: snapshots})
		isEmpty = isEmpty && (layertree.IsEmptyDir(y.changes()) || len(m.after[y].Files) == 0)
	}
	if isEmpty {
		return keeperfit.Answer{Hidden: make([][]string, len(m.layers))}, nil
	}
	answer, err := merger(job)
	if err == nil && len(answer.Hidden) != len(m.layers) {
		err = errors.New(keeperfit.Program + " did not answer for each layer")
	}
	return answer, err
}
