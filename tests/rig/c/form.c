/* A Windows program with a text field that fills the screen. It prints each button and turn of the wheel, and at F2 its text. */
#include <fcntl.h>
#include <io.h>
#include <stdio.h>
#include <windows.h>

static void print_text(HWND field) {
  WCHAR text[256];
  char utf8[1024];
  GetWindowTextW(field, text, ARRAYSIZE(text));
  WideCharToMultiByte(CP_UTF8, 0, text, -1, utf8, sizeof utf8, NULL, NULL);
  printf("text %s\n", utf8);
}

int main(void) {
  _setmode(_fileno(stdout), _O_BINARY);
  HWND field = CreateWindowW(L"EDIT", L"", WS_POPUP | WS_VISIBLE | ES_MULTILINE, 0, 0, GetSystemMetrics(SM_CXSCREEN),
                             GetSystemMetrics(SM_CYSCREEN), NULL, NULL, NULL, NULL);
  SetForegroundWindow(field);
  SetFocus(field);
  SetTimer(field, 1, 100, NULL);
  for (MSG event; fflush(stdout), GetMessageW(&event, NULL, 0, 0) > 0;) {
    int x = LOWORD(event.lParam), y = HIWORD(event.lParam), turn = GET_WHEEL_DELTA_WPARAM(event.wParam);
    if (event.message == WM_TIMER && GetForegroundWindow() == field && KillTimer(field, 1)) puts("ready");
    if (event.message == WM_LBUTTONDOWN) printf("down %d %d\n", x, y);
    if (event.message == WM_LBUTTONUP) printf("up %d %d\n", x, y);
    if (event.message == WM_MOUSEWHEEL) printf("wheel %d\n", turn);
    if (event.message == WM_MOUSEHWHEEL) printf("sideways %d\n", turn);
    if (event.message == WM_KEYDOWN && event.wParam == VK_F2) print_text(field);
    TranslateMessage(&event);
    DispatchMessageW(&event);
  }
  return 0;
}
