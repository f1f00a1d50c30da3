// Lazaret-fit merges dpkg's database and the account files of a layer with those that have come to lie beneath it.
//
// It trusts its keeper, and nothing in the layers: sandboxes wrote them. It holds no secret. Before it reads them it
// gives up the network, other programs and every file but those layers, of which it can write only the topmost. Its
// loss would cost what the sandbox that wrote that layer could do anyway.
//
//go:debug containermaxprocs=0
//go:debug updatemaxprocs=0
//go:debug decoratemappings=0
package main

import (
	"lazaret/internal/bpf/helperbpf"
	"lazaret/internal/confine"
	"lazaret/lazaret-launch/internal/helper"
	"lazaret/lazaret-launch/internal/persist/fit"
	"lazaret/lazaret-launch/internal/proto/keeperfit"
)

func confinement(job keeperfit.Job) confine.Policy {
	policy := confine.Policy{Filter: helperbpf.Files, Memory: 4 << 30, Read: job.Below, AnyOwner: true}
	for _, y := range job.Layers {
		policy.Write = append(policy.Write, y.Upper.Path)
	}
	return policy
}

func main() { helper.Main(keeperfit.Program, run) }

func run([]string) error {
	keeper, err := helper.Channel[keeperfit.Job, keeperfit.Answer](keeperfit.MaxJob)
	if err != nil {
		return err
	}
	job, err := keeper.Recv()
	if err != nil {
		return err
	}
	if err := confine.Self(confinement(job)); err != nil {
		return err
	}
	answer, err := fit.Merge(job)
	if err != nil {
		answer.Error = err.Error()
	}
	return keeper.Send(answer)
}
