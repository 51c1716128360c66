package soap

import "github.com/belfry-mq/belfry/wsn"

// coded has the kinds of fault, beside those of WS-Addressing, that are written as codes.
// SOAP 1.1 has only one code, so the kind must also say who is to blame.
var coded = map[wsn.FaultKind]struct {
	space string
	blame wsn.FaultCode
}{
	wsn.FailedAuthentication: {nsSecurity, wsn.Sender},
	NotAuthorized:            {onvifErrors, wsn.Sender},
	wsn.AccessDenied:         {nsBelfry, wsn.Sender},
	wsn.ServiceUnknown:       {nsBelfry, wsn.Sender},
	wsn.HopLimitExceeded:     {nsBelfry, wsn.Sender},
	wsn.NoLiveInstance:       {nsBelfry, wsn.Receiver},
	wsn.ServiceBusy:          {nsBelfry, wsn.Receiver},
	wsn.ServiceTimeout:       {nsBelfry, wsn.Receiver},
	wsn.ServiceFailed:        {nsBelfry, wsn.Receiver},
	wsn.ReplyTooLarge:        {nsBelfry, wsn.Receiver},

	UnknownSequence:       {nsRM, wsn.Sender},
	SequenceClosed:        {nsRM, wsn.Sender},
	SequenceTerminated:    {nsRM, wsn.Sender},
	MessageNumberRollover: {nsRM, wsn.Sender},
	CreateSequenceRefused: {nsRM, wsn.Sender},

	InvalidRequest:           {nsReliability, wsn.Sender},
	InvalidPollRequest:       {nsReliability, wsn.Sender},
	InvalidMessageID:         {nsReliability, wsn.Sender},
	InvalidMessageParameters: {nsReliability, wsn.Sender},
	InvalidExpiryTime:        {nsReliability, wsn.Sender},
	InvalidReplyPattern:      {nsReliability, wsn.Sender},
	GroupAborted:             {nsReliability, wsn.Sender},
}

// code returns the QName of a fault whose kind is written as a code, and the declaration that it needs.
func code(f *wsn.Fault) (binding, text string) {
	if AboutAddressing(f) {
		return "", "wsa:" + string(f.Kind)
	} else if space := coded[f.Kind].space; space != "" {
		return qname(wsn.Name{Space: space, Local: string(f.Kind)})
	}
	return "", ""
}

// kindOfCode is the inverse of code.
func kindOfCode(name wsn.Name) wsn.FaultKind {
	if kind := wsn.FaultKind(name.Local); name.Space != "" && coded[kind].space == name.Space {
		return kind
	}
	return kindOf(name)
}
