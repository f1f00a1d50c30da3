// Lazaret-survey looks at the top of a project, and proposes its settings for init.
//
// It trusts the launcher, and nothing in the project, of whose files it takes only names, version numbers and plain
// paths. It holds no secret and writes nothing. What it proposes applies only once the user has trusted it. It has the
// user's rights, so its loss would cost everything.
//
//go:debug updatemaxprocs=0
package main

import (
	"lazaret/lazaret-launch/internal/config/survey"
	"lazaret/lazaret-launch/internal/helper"
	"lazaret/lazaret-launch/internal/proto/launchsurvey"
)

func main() { helper.Main(launchsurvey.Program, serve) }

func serve([]string) error {
	launcher, err := helper.Channel[launchsurvey.Question, launchsurvey.Answer](launchsurvey.MaxFrame)
	if err != nil {
		return err
	}
	question, err := launcher.Recv()
	if err != nil {
		return err
	}
	found := survey.Project(string(question.Root))
	answer := launchsurvey.Answer{Files: found.Files}
	if question.Propose && len(found.Files) > 0 {
		answer.Settings = found.Settings(question.Dirs)
	}
	return launcher.Send(answer)
}
