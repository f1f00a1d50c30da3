package console

import "lazaret/internal/proto/keeperinit"

// SetPorts has init listen as ports says, before it starts any later command. If init has gone, lost says so.
func (in *Init) SetPorts(ports keeperinit.Ports) { _ = in.send(keeperinit.Order{Ports: &ports}) }

// Listening returns the TCP ports of the programs inside, as init last reported them.
func (in *Init) Listening() []uint16 {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.listening
}

func (in *Init) setListening(untrusted []uint16) {
	in.mu.Lock()
	in.listening = untrusted
	in.mu.Unlock()
	wake(in.PortsChanged)
}
