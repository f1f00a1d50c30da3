package console

import "lazaret/internal/agentreport"

// Log says where a terminal's output is kept.
type Log struct {
	Path    string
	Heading string // parts this run from an earlier one
}

// KeepOutput has the command's terminal logged, from the moment that it first goes into the background. What the user
// only ever saw on their own terminal is not stored. log may be nil. KeepOutput comes before Start.
func (c *Console) KeepOutput(log *Log) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.log = log
}

// toBackground ends the viewer's stream, and starts the log with what the terminal has shown so far.
func (c *Console) toBackground(main *Session) {
	c.mu.Lock()
	log := c.log
	c.log = nil
	c.mu.Unlock()
	if s := main.screen; s != nil && log != nil {
		size := s.currentSize()
		if err := s.filter.StartLog(log.Path, log.Heading, int(size.Rows), int(size.Columns)); err != nil {
			c.Note("warning: the output of " + c.name + " was not kept: " + err.Error())
		}
	}
	main.detach()
}

// Report follows Flush, and says what the agent of a task has said of its run.
func (c *Console) Report() agentreport.Report {
	if main := c.Main(); main != nil && main.screen != nil {
		return main.screen.filter.Report()
	}
	return agentreport.Report{}
}

// CloseLog follows Flush. Its error says that some output could not be stored.
func (c *Console) CloseLog() error {
	if main := c.Main(); main != nil && main.screen != nil {
		return main.screen.filter.CloseLog()
	}
	return nil
}
