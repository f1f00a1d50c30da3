package outcome

import (
	"testing"

	"lazaret/internal/agentreport"
)

func TestUsageCountsARunningTotalOnce(t *testing.T) {
	turn := func(profile string, tokens int64, soFar bool) Turn {
		return Turn{Profile: profile, Report: agentreport.Report{Usage: agentreport.Usage{Tokens: tokens}, SoFar: soFar}}
	}
	job := Job{Turns: []Turn{turn("a", 24, true), turn("b", 1, false), turn("a", 48, true), turn("b", 2, false), turn("a", 0, false)}}
	if got := job.Usage().Tokens; got != 51 {
		t.Errorf("got %d", got)
	}
}
