<?php
// A service that knows nothing of Belfry. It adds its notes to the file $NOTES.

declare(strict_types=1);

final class Quotes
{
    /** @return array{text: string, price: string} */
    public function getQuote(stdClass $request): array
    {
        if ($request->symbol === '?') {
            throw new SoapFault('Client', 'no such symbol');
        }
        return ['text' => "quote of $request->symbol", 'price' => '12.50'];
    }

    public function leaveNote(stdClass $request): void
    {
        file_put_contents(getenv('NOTES'), "$request->text\n", FILE_APPEND);
    }
}

$server = new SoapServer(__DIR__ . '/quotes.wsdl', ['cache_wsdl' => WSDL_CACHE_NONE]);
$server->setClass(Quotes::class);
$server->handle();
