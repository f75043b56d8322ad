// SPDY/3 header blocks (section 2.6.10): name and value pairs, in one zlib stream for each direction of a connection.
import { constants, deflateRawSync, inflateRawSync } from 'node:zlib';

export type SpdyHeaders = Readonly<Record<string, string>>;

const windowBytes = 32 * 1024;
const maxBlockBytes = 64 * 1024;

function uint32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

const withLength = (text: string): Buffer[] => [uint32(Buffer.byteLength(text)), Buffer.from(text)];

const dictionaryWords =
  'options,head,post,put,delete,trace,accept,accept-charset,accept-encoding,accept-language,accept-ranges,age,allow,' +
  'authorization,cache-control,connection,content-base,content-encoding,content-language,content-length,' +
  'content-location,content-md5,content-range,content-type,date,etag,expect,expires,from,host,if-match,' +
  'if-modified-since,if-none-match,if-range,if-unmodified-since,last-modified,location,max-forwards,pragma,' +
  'proxy-authenticate,proxy-authorization,range,referer,retry-after,server,te,trailer,transfer-encoding,upgrade,' +
  'user-agent,vary,via,warning,www-authenticate,method,get,status,200 OK,version,HTTP/1.1,url,public,set-cookie,' +
  'keep-alive,origin';
const dictionaryTail =
  '100101201202205206300302303304305306307402405406407408409410411412413414415416417502504505203 Non-Authoritative ' +
  'Information204 No Content301 Moved Permanently400 Bad Request401 Unauthorized403 Forbidden404 Not Found500 ' +
  'Internal Server Error501 Not Implemented503 Service UnavailableJan Feb Mar Apr May Jun Jul Aug Sept Oct Nov Dec ' +
  '00:00:00 Mon, Tue, Wed, Thu, Fri, Sat, Sun, GMTchunked,text/html,image/png,image/jpg,image/gif,application/xml,' +
  'application/xhtml+xml,text/plain,text/javascript,publicprivatemax-age=gzip,deflate,sdchcharset=utf-8' +
  'charset=iso-8859-1,utf-,*,enq=0.';
const dictionary = Buffer.concat([...dictionaryWords.split(',').flatMap(withLength), Buffer.from(dictionaryTail)]);

/** Each block ends on a flush, so it can be handled by itself, with the text before it as its dictionary. */
export class HeaderCodec {
  #received: Buffer | undefined;
  #hasSent = false;

  encode(headers: SpdyHeaders): Buffer {
    const pairs = Object.entries(headers);
    const block = Buffer.concat([uint32(pairs.length), ...pairs.flat().flatMap(withLength)]);
    const zlibHeader = this.#hasSent ? [] : [Buffer.of(0x78, 0x9c)];
    this.#hasSent = true;
    return Buffer.concat([...zlibHeader, deflateRawSync(block, { finishFlush: constants.Z_SYNC_FLUSH })]);
  }

  decode(compressed: Buffer): SpdyHeaders {
    const namesDictionary = (compressed.readUInt8(1) & 0x20) !== 0;
    const start = this.#received ? 0 : namesDictionary ? 6 : 2;
    const before = this.#received ?? dictionary;
    const block = inflateRawSync(compressed.subarray(start), {
      dictionary: before,
      finishFlush: constants.Z_SYNC_FLUSH,
      maxOutputLength: maxBlockBytes,
    });
    this.#received = Buffer.concat([before, block]).subarray(-windowBytes);

    let at = 4;
    const text = (): string => block.toString('utf8', at + 4, (at += 4 + block.readUInt32BE(at)));
    const pairs: [string, string][] = [];
    for (let left = block.readUInt32BE(); left > 0; left--) pairs.push([text().toLowerCase(), text()]);
    return Object.fromEntries(pairs);
  }
}
