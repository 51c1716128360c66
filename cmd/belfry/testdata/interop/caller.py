"""Calls the service of quotes.wsdl with zeep. Arguments: the URL of its WSDL, and a note to leave."""

import sys

import zeep

wsdl, note = sys.argv[1:]
service = zeep.Client(wsdl).service

service.leaveNote(note)
for symbol in ("héllo", "?"):
    try:
        quote = service.getQuote(symbol)
        print(quote.text, quote.price)
    except zeep.exceptions.Fault as fault:
        print("fault", fault.code.split(":")[-1], fault.message.split(":")[0])
