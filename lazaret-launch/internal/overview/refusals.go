package overview

import (
	"slices"

	"lazaret/internal/state/audit/auditlog"
	"lazaret/internal/state/event"
)

// maxRefusals bounds the different refusals that are kept for one row.
const maxRefusals = 100

// Refusal is something that a sandbox asked for and did not get.
type Refusal struct {
	Kind    string `json:"kind"`
	Subject string `json:"subject"`
	Reason  string `json:"reason"`
}

// AddRefusals reads the audit log once for all rows. A task has those of all its launches.
func AddRefusals(auditLog string, rows []Row) error {
	byLaunch := map[string]*Row{}
	for i := range rows {
		row := &rows[i]
		row.Refusals, byLaunch[row.ID] = new(0), row
		if row.job != nil {
			for _, turn := range row.job.Turns {
				byLaunch[turn.ID] = row
			}
		}
	}
	_, err := auditlog.Read(auditLog, 0, func(entry auditlog.Entry[event.Event]) error {
		e, row := entry.Record, byLaunch[entry.Record.SandboxID]
		if row == nil || e.Action != event.Refused && e.Action != event.Denied && e.Action != event.Aborted {
			return nil
		}
		refusal := Refusal{Kind: e.Kind, Subject: e.Subject, Reason: e.Reason}
		if e.Action != event.Refused {
			refusal.Reason = "you said no"
		}
		isSame := func(other Refusal) bool { return other.Kind == e.Kind && other.Subject == e.Subject }
		if len(row.refused) < maxRefusals && !slices.ContainsFunc(row.refused, isSame) {
			row.refused = append(row.refused, refusal)
			*row.Refusals++
		}
		return nil
	})
	return err
}
