/* What Wine 8 lacks of Windows 10, so that a Rust program with windows-capture in it can be loaded. */
#include <windows.h>

BOOLEAN NTAPI SystemFunction036(PVOID buffer, ULONG length);

/* In bcryptprimitives.dll. */
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE buffer, SIZE_T length) { return SystemFunction036(buffer, length); }

/* In coremessaging.dll. It fails as the Graphics Capture API does on a system without it. */
__declspec(dllexport) HRESULT WINAPI CreateDispatcherQueueController(void) { return E_NOTIMPL; }
