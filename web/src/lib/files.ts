import type { Schemas } from "fountain-sdk";

export const imageTypes = "image/png,image/jpeg,image/gif,image/webp";

export function readImage(file: File): Promise<Schemas["Image"] & { data: string; media_type: string }> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ media_type: file.type, data: (reader.result as string).replace(/^[^,]*,/, "") });
    reader.onerror = () => reject(new Error(`${file.name} could not be read.`));
    reader.readAsDataURL(file);
  });
}

export function save(name: string, content: Uint8Array): void {
  const link = Object.assign(document.createElement("a"), { download: name, href: URL.createObjectURL(new Blob([content.slice()])) });
  link.click();
  URL.revokeObjectURL(link.href);
}
