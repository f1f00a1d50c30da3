package task

import (
	"strings"

	"lazaret/internal/plan"
)

// Briefing returns what an agent is told about where it is, under the file names that agents look for.
func Briefing(p plan.Plan, isTask bool) []plan.File {
	paragraphs := []string{
		"# This sandbox",
		"You are working in a Lazaret sandbox. The project is at " + plan.Workspace + ". " +
			"The user's other files, their credentials and their local network are out of reach. " +
			"You may install what you need.",
		aboutWork(p), aboutHost(p), aboutNetwork(p),
	}
	if p.Docker {
		paragraphs = append(paragraphs, "Docker works here, with an engine of this sandbox's own, which the first "+
			"`docker` command starts. Images and volumes are kept; containers end with the sandbox.")
	}
	if isTask {
		paragraphs = append(paragraphs, "Nobody is watching, so do not wait for an answer. Decide for yourself, "+
			"and end with a short report of what you did and what you left undone.")
	}
	text := strings.Join(paragraphs, "\n\n") + "\n"
	return []plan.File{
		{Name: "briefing/AGENTS.md", Content: text},
		{Name: "briefing/GEMINI.md", Content: text},
		{Name: "briefing/copilot.instructions.md", Content: "---\napplyTo: \"**\"\n---\n" + text},
	}
}

func aboutWork(p plan.Plan) string {
	if p.Branch {
		return "This is a private checkout. Commit your work on the current branch: " +
			"the user reviews and merges commits, and uncommitted changes are not merged."
	}
	return "These are the user's own files. In a git repository, commit your work on the current branch, " +
		"which is yours: the user reviews and merges it."
}

func aboutHost(p plan.Plan) string {
	if !p.Escalation.Enabled {
		return "You cannot push, or run commands on the user's machine. Say so if that is needed."
	}
	return "`git push` does not work here. To ask the user for a push, run `lazaret-escalate push`. " +
		"To ask for a command on their machine, use the host_command tool or `lazaret-escalate -- COMMAND`. " +
		"If a request is refused or nobody is there, go on without it and say so."
}

func aboutNetwork(p plan.Plan) string {
	if p.Egress.Mode == "none" {
		return "There is no network, by the user's choice."
	}
	return "If a host name does not resolve, a connection is refused, or a request gets a 403 from Lazaret, " +
		"the user has not allowed it. Some names, such as package registries, allow downloads only. " +
		"Do not look for a way round: tell the user which name you need."
}
