import { ImageOff } from "lucide-react";
import { useState } from "react";
import { apiUrl } from "../api/client";
import type { Picture } from "../api/types";
import { useApp } from "../app/context";

/** A generated image with its path. One that is unavailable is tried again when the app's files change. */
export function PictureView({ picture: { owner, mime, path, name, bytes } }: { picture: Picture }) {
  const { app, live } = useApp();
  const [failedAt, setFailedAt] = useState<number>();
  const address = apiUrl(["media", app, owner, mime, path].map(encodeURIComponent).join("/"));
  return (
    <figure className="picture">
      {failedAt === live.files ? (
        <p className="row muted">
          <ImageOff aria-hidden />
          This image is unavailable.
        </p>
      ) : (
        // An error can come just as the files change, and the key then has it tried again.
        <img key={failedAt} src={address} alt={name} loading="lazy" onError={() => setFailedAt(live.files)} />
      )}
      <figcaption className="row">
        <code className="grow clip" title={path}>{path}</code>
        <small>{Math.ceil(bytes / 1000).toLocaleString()} kB</small>
      </figcaption>
    </figure>
  );
}
