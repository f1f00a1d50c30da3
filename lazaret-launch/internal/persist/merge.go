package persist

import (
	"encoding/json"
	"errors"

	"lazaret/internal/escape"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/helper"
	"lazaret/lazaret-launch/internal/helper/child"
)

// FitProgram is the helper that takes those steps of a move which read the content of a layer's files.
const FitProgram = "lazaret-fit"

// A Merger takes them.
type Merger func(mergeJob) (merged, error)

// A mergeJob is the keeper's only message.
type mergeJob struct {
	Below  []string     `json:"below"` // the roots of all that lies beneath, top first
	Layers []mergeLayer `json:"layers"`
}

type mergeLayer struct {
	Dir       string `json:"dir"`
	Upper     string `json:"upper"`
	Snapshots []byte `json:"snapshots"` // the earlier and the present one, in JSON
}

// merged is the helper's answer, and so hostile.
type merged struct {
	Error  string     `json:"error,omitempty"`
	Unmet  []string   `json:"unmet"`  // what installed packages need and lack
	Hidden [][]string `json:"hidden"` // for each layer, its files that hide a newer one
}

// Confined has FitProgram merge.
func Confined(d dirs.Dirs) Merger {
	return func(job mergeJob) (merged, error) {
		answer, err := child.Ask[merged](d, FitProgram, maxMergeAnswer, job)
		if answer.Error != "" {
			err = errors.New(escape.Text(answer.Error))
		}
		return answer, err
	}
}

// ServeMerge is all of FitProgram. confine gets the directories that the job reads and writes.
func ServeMerge(confine func(read, write []string) error) error {
	keeper, err := helper.Channel[mergeJob, merged](maxMergeJob)
	if err != nil {
		return err
	}
	job, err := keeper.Recv()
	if err != nil {
		return err
	}
	var uppers []string
	for _, y := range job.Layers {
		uppers = append(uppers, y.Upper)
	}
	if err := confine(job.Below, uppers); err != nil {
		return err
	}
	answer, err := mergeHere(job)
	if err != nil {
		answer.Error = err.Error()
	}
	return keeper.Send(answer)
}

func mergeHere(job mergeJob) (merged, error) {
	m := newMove(node{dirs: job.Below})
	for _, wanted := range job.Layers {
		var snapshots [2]snapshot
		if err := json.Unmarshal(wanted.Snapshots, &snapshots); err != nil {
			return merged{}, err
		}
		m.add(&layer{dir: wanted.Dir, upper: wanted.Upper}, snapshots[0], snapshots[1])
	}
	err := m.take(m.mergePackages, m.mergeTables, m.findHidden)
	return m.merged, err
}

// merge hands the layers to merger, unless none has anything.
func (m *move) merge(merger Merger) (merged, error) {
	job, isEmpty := mergeJob{Below: m.root.dirs}, true
	for _, y := range m.layers {
		snapshots, err := json.Marshal([2]snapshot{m.before[y], m.after[y]})
		if err != nil {
			return merged{}, err
		}
		job.Layers = append(job.Layers, mergeLayer{Dir: y.dir, Upper: y.changes(), Snapshots: snapshots})
		isEmpty = isEmpty && (isEmptyDir(y.changes()) || len(m.after[y].Files) == 0)
	}
	if isEmpty {
		return merged{Hidden: make([][]string, len(m.layers))}, nil
	}
	answer, err := merger(job)
	if err == nil && len(answer.Hidden) != len(m.layers) {
		err = errors.New(FitProgram + " did not answer for each layer")
	}
	return answer, err
}
