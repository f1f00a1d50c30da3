// Lazaret-doctor checks what Lazaret needs of a machine: for the verb doctor, and after a launch has failed.
//
// It trusts the launcher that started it, and the programs that it asks. It holds no secret, and reads nothing that a
// sandbox of the user's made. It has the user's rights, so its loss would cost everything.
package main

import (
	"context"
	"encoding/json"
	"os"

	"lazaret/internal/fail"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/lazaret-launch/internal/doctor"
	"lazaret/lazaret-launch/internal/helper"
	"lazaret/lazaret-launch/internal/proto/launchdoctor"
)

func main() { helper.Main(launchdoctor.Program, run) }

func run(args []string) error {
	switch {
	case len(args) == 0:
		return explain()
	case args[0] == doctor.ProbeMode && len(args) > 1:
		return doctor.ProbeOverlay(os.Stdout, args[1])
	case args[0] == doctor.ProbeMode:
		return doctor.Probe(os.Stdout)
	}
	var visit launchdoctor.Visit
	if err := json.Unmarshal([]byte(args[0]), &visit); err != nil {
		return err
	}
	return doctor.Report(context.Background(), os.Stdout, visit.Dirs, visit.DataRoot)
}

func explain() error {
	launcher, err := helper.Channel[launchdoctor.Complaint, clientkeeper.Reply](clientkeeper.MaxFrame)
	if err != nil {
		return err
	}
	complaint, err := launcher.Recv()
	if err != nil {
		return err
	}
	advice := doctor.Explain(context.Background(), complaint.Dirs, fail.New(complaint.Error, complaint.Hint))
	return launcher.Send(clientkeeper.Failure(advice))
}
